"""Ratios, Markdown tables and the chart, all derived from the content of results.json."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.objective import MAX_OPTIMUM_GAP
from bench.solvers import PEERS
from bench.workloads import WORKLOADS

Record = dict[str, Any]
TRAINING_COLUMNS = (
    "Workload",
    "swiftmargin",
    "With intercept",
    "Fastest peer",
    "Its setting",
    "Ratio",
)
# A peer that is this much slower than during its tuning probably ran under CPU contention.
CONTENTION_FACTOR = 1.5


@dataclass(frozen=True)
class Ratio:
    """The fastest peer's time over swiftmargin's; a lower bound if no peer finished."""

    value: float
    is_bound: bool

    def __str__(self) -> str:
        return f"{'> ' * self.is_bound}{self.value:.1f}x"


def find_fastest(entries: Iterable[Record]) -> Record | None:
    """Return the best entry that qualified, else the lowest bound. Medians take precedence."""
    timed = [entry for entry in entries if entry["status"] in ("qualified", "slower")]
    return min(
        timed,
        key=lambda entry: (
            entry["status"] != "qualified",
            "samples" not in entry,
            entry["seconds"],
        ),
        default=None,
    )


def compute_ratio(record: Record) -> Ratio | None:
    """Return None if swiftmargin's fit did not qualify, or no peer has a time."""
    own_entry, peer = record["ours"]["auto"], find_fastest(record["peers"])
    if own_entry["status"] != "qualified" or peer is None:
        return None
    return Ratio(peer["seconds"] / own_entry["seconds"], peer["status"] == "slower")


def compute_selection_slowdown(record: Record) -> float:
    """Return the time of solver="auto", which must have qualified, over the fastest solver's."""
    entries = record["ours"]
    times = (entry["seconds"] for entry in entries.values() if entry["status"] == "qualified")
    return float(entries["auto"]["seconds"] / min(times))


def _get_training_records(content: Record) -> Record:
    records = content.get("training", {})
    return {name: records[name] for name in WORKLOADS if name in records}


def _format_label(name: str, record: Record) -> str:
    is_generated = not record["real_data"] and record["group"] != "shapes"
    return name + " (generated)" * is_generated


def _format_time(entry: Record | None) -> str:
    if entry is None:
        return "-"
    if entry.get("status", "qualified") not in ("qualified", "slower"):
        return str(entry["status"]).splitlines()[0]
    return f"{'> ' * (entry.get('status') == 'slower')}{entry['seconds']:.3g} s"


def _format_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_training_row(name: str, record: Record) -> list[str]:
    peer = find_fastest(record["peers"])
    times = (
        _format_time(entry) for entry in (record["ours"]["auto"], record["with_intercept"], peer)
    )
    return [
        _format_label(name, record),
        *times,
        peer["setting"] if peer else "-",
        str(compute_ratio(record) or "-"),
    ]


def format_comparison_row(name: str, record: Record) -> list[str]:
    values = (f"{record[key]:.3g} {record['unit']}" for key in ("measured", "against"))
    return [name, record["ratio"], *values, f"{record['measured'] / record['against']:.3g}"]


def _format_peer_cell(record: Record, library: str) -> str:
    entries = [entry for entry in record["peers"] if entry["library"] == library]
    best = find_fastest(entries) or next(iter(entries), None)
    if best and best["status"] == "qualified":
        return f"{_format_time(best)} ({best['setting'].removeprefix(library).strip()})"
    return _format_time(best)


def _format_solver_row(name: str, record: Record) -> list[str]:
    entries = record["ours"]
    slowdown = f"{compute_selection_slowdown(record):.2f}" if compute_ratio(record) else "-"
    return [
        name,
        *(_format_time(entries[solver]) for solver in ("auto", "dual", "newton")),
        slowdown,
    ]


def format_summary(content: Record) -> str:
    """Return the geometric means over the main workloads, and every caveat on them."""
    records = _get_training_records(content)
    main = [record for record in records.values() if record["group"] == "main"]
    lines = []
    if unqualified := [name for name, record in records.items() if compute_ratio(record) is None]:
        lines.append(f"No ratio, for lack of a qualifying fit: {', '.join(unqualified)}.")
    ratios = list(filter(None, map(compute_ratio, main)))
    if main and len(ratios) == len(main):
        mean = Ratio(
            statistics.geometric_mean(ratio.value for ratio in ratios),
            any(ratio.is_bound for ratio in ratios),
        )
        intercept = statistics.geometric_mean(
            record["with_intercept"]["seconds"] / record["ours"]["auto"]["seconds"]
            for record in main
        )
        total = sum(workload.group == "main" for workload in WORKLOADS.values())
        lines.append(
            f"Geometric mean over {len(main)} of the {total} main workloads: {mean} the fastest "
            f"peer. The fit with an intercept takes {intercept:.2f} times as long as that without."
        )
    for name, record in records.items():
        if (gap := record["optimum"]["width"]) > MAX_OPTIMUM_GAP:
            lines.append(f"The lower bound confirms the optimum of {name} only to {gap:.1e}.")
        peer = find_fastest(record["peers"]) or {}
        if "alone" in peer and peer["seconds"] > CONTENTION_FACTOR * peer["alone"]:
            lines.append(
                f"On {name} the peer took only {peer['alone']:.3g} s while it was tuned, so the "
                "ratio may be too high. Run it again on an idle machine."
            )
    return "\n".join(lines)


def format_markdown(content: Record) -> str:
    machine, records = content["machine"], _get_training_records(content)
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    parts = [
        f"{machine['cpu']}, {machine['cores']} cores, {machine['instruction_set']}. {versions}."
    ]
    if records:
        peers = [name for name in PEERS if name in machine["versions"]]
        by_peer = (
            [_format_label(name, record), *(_format_peer_cell(record, peer) for peer in peers)]
            for name, record in records.items()
        )
        parts += [
            "## Training",
            _format_table(
                TRAINING_COLUMNS, (format_training_row(*item) for item in records.items())
            ),
            format_summary(content),
            "## Each peer's best setting",
            "Only the fastest candidates' times are medians; the others are single trials.",
            _format_table(("Workload", *peers), by_peer),
        ]
    if shapes := [
        _format_solver_row(*item) for item in records.items() if len(item[1]["ours"]) > 1
    ]:
        columns = ("Shape", "auto", "dual", "newton", "auto / best")
        parts += ["## The automatic choice of solver", _format_table(columns, shapes)]
    for section in sorted(content.keys() - {"machine", "training"}):
        rows = (format_comparison_row(*item) for item in content[section].items())
        parts += [
            f"## {section.capitalize()}",
            _format_table(("Case", "A / B", "A", "B", "Ratio"), rows),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def draw_chart(content: Record, path: Path) -> None:
    """Draw each workload's ratio as a bar that starts at 1, so that ratios below 1 are visible."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    records = {
        name: record
        for name, record in _get_training_records(content).items()
        if compute_ratio(record)
    }
    ratios = list(filter(None, map(compute_ratio, records.values())))
    figure = Figure(figsize=(7.5, 1.2 + 0.27 * len(records)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [_format_label(*item) for item in records.items()],
        [ratio.value - 1 for ratio in ratios],
        left=1,
        color=[
            "#1f6fb2" if record["group"] == "main" else "#9dbfdd" for record in records.values()
        ],
    )
    axes.bar_label(bars, [str(ratio) for ratio in ratios], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    values = [1.0, *(ratio.value for ratio in ratios)]
    axes.set(xscale="log", xlim=(min(values) / 1.25, max(values) * 1.6))
    axes.set_ylim(len(records) - 0.4, -0.6)
    axes.set_xlabel("Time of the fastest tuned peer / time of swiftmargin (main workloads dark)")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
