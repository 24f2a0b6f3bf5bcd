"""The neural differential equation and its integration."""
