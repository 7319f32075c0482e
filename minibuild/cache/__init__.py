"""What is kept between commands: digests, the content store and records."""
