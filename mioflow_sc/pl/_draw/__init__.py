"""Drawing primitives that the plots share."""
