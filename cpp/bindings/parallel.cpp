// The scheduler, cancellation and thread counts.
#include <pybind11/native_enum.h>
#include <pybind11/typing.h>

#include "bindings/conversion.hpp"
#include "parallel/thread_policy.hpp"
#include "training/scheduler.hpp"

namespace swiftmargin::bindings {
namespace {

/// The executor of the Python task that this thread is running for run_tasks, if any.
thread_local const Executor* current_task_executor = nullptr;

class TaskScope {
 public:
  explicit TaskScope(const Executor& executor)
      : previous_(std::exchange(current_task_executor, &executor)) {}
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope() { current_task_executor = previous_; }

 private:
  const Executor* previous_;
};

void check_task_cancelled() {
  if (current_task_executor != nullptr) current_task_executor->check_cancelled();
}

void run_tasks(Index task_count, const py::typing::Callable<py::object(py::int_, py::int_)>& task,
               int n_threads) {
  const py::object context = py::module_::import("contextvars").attr("copy_context")();
  call_without_gil(n_threads, [&](const Executor& executor) {
    schedule_tasks(task_count, executor, [&](Index index, const Executor& task_executor) {
      const TaskScope scope(task_executor);
      const py::gil_scoped_acquire gil;
      context.attr("copy")().attr("run")(task, index, task_executor.n_threads());
    });
  });
}

void bind_thread_policy(py::module_& module) {
  py::native_enum<ThreadPolicy>(module, "ThreadPolicy", "enum.Enum")
      .value("automatic", ThreadPolicy::kAutomatic)
      .value("serial", ThreadPolicy::kSerial)
      .value("forced", ThreadPolicy::kForced)
      .finalize();
  py::native_enum<ParallelRegion>(module, "ParallelRegion", "enum.Enum")
      .value("loop", ParallelRegion::kLoop)
      .value("concurrent", ParallelRegion::kConcurrent)
      .value("scheduler", ParallelRegion::kScheduler)
      .finalize();
  module.def("set_thread_policy", &set_thread_policy, "policy"_a,
             "For tests: set the process-wide policy, and reset the peak thread counts to 1.");
  module.def("get_peak_thread_count", &get_peak_thread_count, "region"_a,
             "For tests: return the largest number of threads that ran tasks in one such region.");
}

const Submodule kParallelBindings("base", [](py::module_& module) {
  module.def(
      "get_default_thread_count",
      [] {
        return current_task_executor != nullptr ? current_task_executor->n_threads()
                                                : get_default_thread_count();
      },
      "Return OpenMP's default thread count or, inside a task of run_tasks, that task's.");
  module.def(
      "run_tasks", &run_tasks, "task_count"_a, "task"_a, "n_threads"_a,
      "Call task(index, task_thread_count) for each index, on n_threads threads in total.\n\n"
      "Ctrl-C or the first exception makes the other tasks' calls into the core raise\n"
      "Cancelled, and is re-raised once all running tasks have returned.");
  module.def("check_cancelled", &check_task_cancelled,
             "Raise Cancelled if the calling task of run_tasks is cancelled.");
  bind_thread_policy(module);
});

}  // namespace

Executor create_executor(int n_threads) {
  if (n_threads < 1) {
    throw py::value_error("n_threads must be at least 1, got " + std::to_string(n_threads) + ".");
  }
  // A call shorter than the polling interval would otherwise never detect a cancellation.
  check_task_cancelled();
  if (const Executor* parent = current_task_executor) {
    return Executor(n_threads, [parent] { parent->check_cancelled(); });
  }
  return Executor(n_threads, [] {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
}

}  // namespace swiftmargin::bindings
