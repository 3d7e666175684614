"""Speed, measured beside the best peers. docs/performance.md gives the method."""
