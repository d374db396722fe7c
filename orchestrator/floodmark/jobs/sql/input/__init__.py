"""From a group's files to the table `input`."""
