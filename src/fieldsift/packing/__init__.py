"""An error-bounded codec for weather fields, and the `.fsz` archives that it writes."""
