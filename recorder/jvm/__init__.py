"""Records a HotSpot JVM that is already running."""
