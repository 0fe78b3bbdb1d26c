"""Files as people save them. docs/files.md gives the rules; `table.py` puts the steps together."""
