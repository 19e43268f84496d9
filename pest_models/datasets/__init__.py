"""From sources as they are to clean, split tables of photos and boxes."""
