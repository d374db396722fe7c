"""Map-reduce jobs that are one Python file, on this machine or on EC2. See docs/smr.md.

from smr import get_default_config, run

config = get_default_config()
config.config = "job.py"
run(config)
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from smr.commands import run, run_ec2, run_map, run_reduce
    from smr.config import get_config, get_default_config

__all__ = ["get_config", "get_default_config", "run", "run_ec2", "run_map", "run_reduce"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Import the commands on first use, since each worker loads a job file that may import this package."""
    if name not in __all__:
        raise AttributeError(f"module 'smr' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("smr.config" if name.startswith("get_") else "smr.commands"), name)
