"""Every feature through every interface, beside its peers."""
