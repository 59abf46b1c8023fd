"""What lets one small machine play a cluster: a method that sleeps, a folder that answers late, and cheap workers."""
