"""The only code that knows the slots of an AnnData."""
