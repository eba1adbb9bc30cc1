"""The one reader of tables: `reading` finds their `layout`, and gives a checked `table`."""
