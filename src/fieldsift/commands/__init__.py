"""One module of click commands per subject. Each imports what is heavy only when it runs."""
