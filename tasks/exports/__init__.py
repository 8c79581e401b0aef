"""What workers run for an export."""
