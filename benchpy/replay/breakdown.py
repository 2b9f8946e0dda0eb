"""Where the application's time went. All of it is known before anything runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from textwrap import shorten

from benchpy.model.table import Section, Table
from benchpy.model.wording import counted, number
from benchpy.parsers.log.records import Log
from benchpy.parsers.log.window import WHOLE_LOG
from benchpy.replay.labels import conditions, labels, share
from benchpy.replay.translation import driver_of
from benchpy.replay.weights import calls_per_pass, weight_reorders
from benchpy.replay.workload import HOW_TO_DUMP, LoggedProblem, Workload

SHOWN_PROBLEMS = 10
_SHOWN_PARTITIONS = 10
_SHOWN_REORDERS = 3
_SHOWN_DECLINED = 3
_GRAPHS = "graph, outside its primitives"


def breakdown(workload: Workload, top: int | None = None) -> tuple[Section, ...]:
    if not workload.log.executions and not workload.log.creations:
        return (_origin(workload),)
    sections: list[Section] = [
        _origin(workload),
        _by_primitive(workload.log),
        _by_problem(workload, top or SHOWN_PROBLEMS),
        _by_partition(workload.log),
        *_phases_and_weights(workload),
        list(_caveats(workload)),
    ]
    return tuple(filter(None, sections))


def _origin(workload: Workload) -> Section:
    log, header = workload.log, workload.log.header
    name = workload.name
    if log.window != WHOLE_LOG:
        name += f", lines {log.window} of {log.line_count:,}"
    facts = conditions(header.get("version"), header.get("isa"), header.get("threads"))
    counts = {
        "executions": sum(entry.count for entry in workload.entries),
        "distinct problems": len(workload.entries),
        "creations": log.creations,
        "diagnostics": log.diagnostics,
        "lines left out": sum(lines.count for lines in log.left_out.values()),
        "calls lost": log.lost.count,
    }
    section: Section = [
        ", ".join([name, *facts]),
        ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count),
    ]
    if last := workload.last_created:
        section += [f"{workload.unfinished()}:", f"  {last.problem}"]
    if declined := workload.declined:
        section.append(
            f"asked for, but never created or executed in the log: "
            f"{counted(len(declined), 'problem')}; `benchpy explain` tells why one is declined"
        )
        section += [f"  {entry.problem}" for entry in declined[:_SHOWN_DECLINED]]
    return section


def _by_primitive(log: Log) -> Section:
    total, times, calls = log.total_ms, defaultdict[str, float](float), Counter[str]()
    for record, tally in log.executions.items():
        times[driver_of(record)] += tally.own_ms
        calls[driver_of(record)] += tally.lines.count
    for tally in log.partitions.values():
        times[_GRAPHS] += tally.own_ms
        calls[_GRAPHS] += tally.lines.count
    rows = [
        (share(ms, total), number(ms), f"{calls[driver]:,}", driver)
        for driver, ms in sorted(times.items(), key=lambda item: -item[1])
    ]
    rows.append((share(total, total), number(total), f"{calls.total():,}", "total"))
    in_ref = sum(tally.own_ms for r, tally in log.executions.items() if "ref" in r.impl)
    creation = "not logged (ONEDNN_VERBOSE=2 logs it)"
    if log.creations:
        of_all = share(log.creation_ms, total + log.creation_ms)
        creation = f"{number(log.creation_ms)} ms more, {of_all} of all"
    return [
        Table(rows, ("share", "ms", "calls", "primitive"), numeric=(0, 1, 2)),
        "shares are of oneDNN's time only, not of the whole application's",
        f"reorders: {share(times['reorder'], total)}; ref implementations: {share(in_ref, total)}",
        f"creation: {creation}",
    ]


def _by_problem(workload: Workload, top: int) -> Section:
    shown, count = workload.costliest(top), len(workload.entries)
    section: Section = [_problems_table(workload, shown)]
    if hidden := count - len(shown):
        section.append(f"... and {hidden:,} more; --top {count} makes replay show all")
    return section


def _problems_table(workload: Workload, entries: Sequence[LoggedProblem]) -> Table:
    total = workload.log.total_ms
    rows = [
        (
            share(entry.tally.own_ms, total) if entry.tally.timed else "",
            f"{entry.count:,}",
            number(entry.mean_ms),
            str(entry.line),
            label + (f" ({entry.impl})" if "ref" in entry.impl else ""),
        )
        for entry, label in zip(entries, labels([each.problem for each in entries]), strict=True)
    ]
    return Table(rows, ("share", "calls", "ms/call", "line", "problem"), numeric=(0, 1, 2, 3))


def _by_partition(log: Log) -> Section:
    """The costliest partitions, each with the time of the primitives in it."""
    found = sorted(log.partitions.items(), key=lambda item: -item[1].total_ms)
    if not found:
        return []
    total, rows = log.total_ms, []
    for partition, tally in found[:_SHOWN_PARTITIONS]:
        ops = shorten(partition.ops.replace(";", " "), 48, placeholder=" ...")
        rows.append(
            (
                share(tally.total_ms, total),
                number(tally.total_ms),
                f"{tally.lines.count:,}",
                str(tally.lines.numbers[0]),
                f"{partition.kernel or partition.kind}: {ops}",
            )
        )
    of_all = share(sum(tally.total_ms for _, tally in found), total)
    section: Section = [
        f"graph partitions: {len(found):,}, which take {of_all} of the time with their primitives",
        Table(rows, ("share", "ms", "calls", "line", "kernel and ops"), numeric=(0, 1, 2, 3)),
    ]
    if hidden := len(found) - len(rows):
        section.append(f"... and {hidden:,} cheaper, which are among the log's `graph,exec` lines")
    return [*section, HOW_TO_DUMP]


def _phases_and_weights(workload: Workload) -> list[Section]:
    total, reorders = workload.log.total_ms, weight_reorders(workload)
    phases: Section = [*_steady_state(workload)]
    if packing_ms := _own_ms(reorders.one_time):
        where = "outside it" if workload.log.steady else "once"
        phases.append(f"packing of weights, {where}: {_amount(packing_ms, total)}")
    if slow_start_ms := _excess_of_first_calls(workload):
        phases.append(f"first calls, beyond what later ones take: {_amount(slow_start_ms, total)}")
    repeated = sorted(reorders.on_every_call, key=lambda entry: -entry.tally.own_ms)
    if not repeated:
        return [phases]
    weights: Section = [
        f"weights are reordered on every call: {_amount(_own_ms(repeated), total)} in "
        f"{counted(len(repeated), 'problem')}; for inference, pack them once",
        _problems_table(workload, repeated[:_SHOWN_REORDERS]),
    ]
    if rest := repeated[_SHOWN_REORDERS:]:
        lines = ", ".join(map(str, sorted(entry.line for entry in rest)))
        noun = "line" if len(rest) == 1 else "lines"
        weights.append(f"... and those of {noun} {lines}")
    return [phases, weights]


def _steady_state(workload: Workload) -> Iterator[str]:
    log = workload.log
    if not (steady := log.steady):
        yield "no steady state: no long part of these lines repeats earlier calls"
        return
    passes = "1 pass" if steady.passes == 1 else f"{steady.passes:,} passes"
    each = number(steady.total_ms / steady.passes)
    found = f"steady state: lines {steady.window}, {passes} of {each} ms"
    if steady.window == log.window:
        yield found
        return
    yield f"{found} (--window steady)"
    outside_ms = max(0, log.total_ms - steady.total_ms)
    outside = f"outside it, with all one-time work: {_amount(outside_ms, log.total_ms)}"
    executed = (entry for entry in workload.entries if entry.count)
    if only_there := [entry for entry in executed if not calls_per_pass(entry, steady)]:
        outside += (
            f", of which {number(_own_ms(only_there))} ms in "
            f"{counted(len(only_there), 'problem')} seen only there"
        )
    yield outside


def _excess_of_first_calls(workload: Workload) -> float:
    """How much longer the first calls took than the mean of the later ones, over all problems."""
    if workload.log.window.first > 1:  # the first calls may lie before it
        return 0
    excess = 0.0
    for tally in (entry.tally for entry in workload.entries):
        if tally.timed > 1 and not tally.untimed and not tally.nested:
            excess += tally.first_ms - (tally.total_ms - tally.first_ms) / (tally.timed - 1)
    return max(0, round(excess, 6))


def _caveats(workload: Workload) -> Iterator[str]:
    if nested := sum(entry.tally.nested for entry in workload.entries):
        yield f"gemm calls inside primitives, whose time counts once: {nested:,}"
    if untimed := workload.log.untimed.count:
        yield f"calls that the log gives no time for: {untimed:,}"
    for assumption, count in workload.assumed.most_common():
        yield f"not in the log, so assumed in {count:,} of the problems: {assumption}"
    for substitution, count in workload.substituted.most_common():
        yield f"in {count:,} of the problems, {substitution}"


def _own_ms(entries: Sequence[LoggedProblem]) -> float:
    return sum(entry.tally.own_ms for entry in entries)


def _amount(ms: float, total: float) -> str:
    return f"{number(ms)} ms ({share(ms, total)})"
