"""The live graph that plain `%rivers` opens."""
