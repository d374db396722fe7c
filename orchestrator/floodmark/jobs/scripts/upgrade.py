"""Keep the fingerprint that formats 1 and 2 store for a job which uses none of the later keys."""

from floodmark.engines import properties as names
from floodmark.jobs.scripts.spec import ScriptSpec


def later_keys(spec: ScriptSpec, combiner: str | None, identity: bool, shape: str) -> list[object]:
    """Each of these keys enters the fingerprint only where it is used."""
    properties = {name: value for name, value in spec.properties.items() if not names.only_tunes(name, value)}
    keys = [combiner, identity, properties, bool(spec.archives)]
    later: list[object] = [keys] if any(keys) else []
    return [*later, shape] if shape else later
