"""What each command does, from files or Visibilities to a result that can be saved."""
