"""Pages and their figures. Matplotlib is imported only by the modules that draw."""
