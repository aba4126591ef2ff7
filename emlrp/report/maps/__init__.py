"""A plan on a map: one scene, drawn as SVG for pages or by Matplotlib for figures."""
