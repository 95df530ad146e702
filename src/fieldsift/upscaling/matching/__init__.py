"""What of a separate coarse source goes with what of the fine one."""
