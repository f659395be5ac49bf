"""View state as SVG, HTML and text. Whatever users wrote is escaped here."""
