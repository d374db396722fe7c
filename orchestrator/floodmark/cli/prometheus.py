"""Statuses in the text format that the node exporter collects."""

from collections.abc import Callable, Mapping

from floodmark.operations.status import Status

_GAUGES: dict[str, tuple[str, Callable[[Status], float | None]]] = {
    "last_run_timestamp_seconds": (
        "When the last run ended.",
        lambda s: s.last_run.ended_ms / 1000 if s.last_run else None,
    ),
    "last_success_timestamp_seconds": (
        "When a run last succeeded, or 0.",
        lambda s: (s.last_run.succeeded_ms or 0) / 1000 if s.last_run else 0,
    ),
    "last_run_exit_code": (
        "The exit code of the last run.",
        lambda s: s.last_run.exit_code if s.last_run else None,
    ),
    "watermark_timestamp_seconds": (
        "The newest modification time processed.",
        lambda s: s.watermark_ms / 1000,
    ),
    "batches": ("Batches committed.", lambda s: s.batches),
    "counted_files": ("Files in the results.", lambda s: s.counted_files),
    "backlog_files": ("Files that are new or changed.", lambda s: None if s.input_error else s.backlog_files),
    "backlog_bytes": ("The size of those files.", lambda s: None if s.input_error else s.backlog_bytes),
    "held_files": ("Files that are held.", lambda s: len(s.held)),
    "quarantined_files": ("Files that are quarantined.", lambda s: len(s.quarantined)),
    "duplicate_files": ("Files that count although they repeat another.", lambda s: len(s.duplicates)),
    "bad_lines": (
        "Lines of the counted files that were rejected.",
        lambda s: sum(e.lines for e in s.bad_lines),
    ),
    "bad_line_files": ("Files with too many bad lines.", lambda s: len(s.too_many_bad_lines)),
}


def exposition(statuses: Mapping[str, Status | None]) -> str:
    """None stands for a pipeline whose status could not be read."""
    up = {name: int(status is not None and not status.input_error) for name, status in statuses.items()}
    text = _gauge("up", "Whether the ledger, the output and the input could be read.", up)
    for metric, (description, value) in _GAUGES.items():
        text += _gauge(
            metric, description, {name: value(status) for name, status in statuses.items() if status}
        )
    return text


def _gauge(metric: str, description: str, values: Mapping[str, float | None]) -> str:
    lines = [f"# HELP floodmark_{metric} {description}", f"# TYPE floodmark_{metric} gauge"]
    for name, value in values.items():
        if value is not None:
            label = name.replace("\\", "\\\\").replace('"', '\\"')
            lines.append(f'floodmark_{metric}{{pipeline="{label}"}} {value}')
    return "\n".join(lines) + "\n"
