"""How a Kedro run is configured, and how it skips the work that is already done."""
