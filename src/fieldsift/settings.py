"""Kedro's project settings."""

from fieldsift.running.bundled import CONF
from fieldsift.running.configuration import CheckedConfigLoader
from fieldsift.running.session import OnlySkippingRuns, SkippingSession

CONF_SOURCE = str(CONF)
CONFIG_LOADER_CLASS = CheckedConfigLoader
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    # Otherwise one key in conf/local would replace its whole block.
    "merge_strategy": {"parameters": "soft"},
}
SESSION_CLASS = SkippingSession
HOOKS = (OnlySkippingRuns(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")
