"""What lets one small machine play a cluster: a method that sleeps, an object store in memory, and cheap workers."""
