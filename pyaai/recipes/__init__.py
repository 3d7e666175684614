"""The recipes and their scripts. Symlinks to the checkout put them in the wheel."""
