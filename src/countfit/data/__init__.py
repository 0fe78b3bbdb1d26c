"""Tables from any source as plain columns, and passes over their rows."""
