"""Choose, rebuild, explain, sharpen and pack weather and climate fields."""
