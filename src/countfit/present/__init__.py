"""Results as text and HTML. This layer formats numbers and computes no statistics."""
