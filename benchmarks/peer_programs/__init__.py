"""What a user of a peer library would write, to be timed as a whole process."""
