"""What a policy can be trusted to earn."""
