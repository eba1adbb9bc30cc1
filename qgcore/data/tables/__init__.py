"""The one reader of tables: `reading` finds a `layout`, parses the `body`, and gives a `table`."""
