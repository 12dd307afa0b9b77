// A separate module, so that Python can query the CPU before it loads any SIMD code.
#include <Python.h>

namespace {

PyObject* detect_instruction_set(PyObject* /*module*/, PyObject* /*unused*/) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v4")) return PyUnicode_FromString("avx512");
  if (__builtin_cpu_supports("x86-64-v3")) return PyUnicode_FromString("avx2");
#endif
  return PyUnicode_FromString("baseline");
}

// The docstring is the signature, from which the stub is generated.
PyMethodDef methods[] = {{"detect_instruction_set", detect_instruction_set, METH_NOARGS,
                          "detect_instruction_set() -> str"},
                         {}};
PyModuleDef_Slot slots[] = {{Py_mod_gil, Py_MOD_GIL_NOT_USED}, {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "cpu", nullptr, 0, methods, slots, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_cpu() { return PyModuleDef_Init(&definition); }
