"""Models that give each token its chance to start a span, and to end one."""
