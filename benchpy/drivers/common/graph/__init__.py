"""What the drivers of the Graph API share."""
