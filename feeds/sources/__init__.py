"""Where prices come from: files, folders, named sets, Yahoo and simulation."""
