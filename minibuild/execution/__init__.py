"""From actions to events: keys, staging, the scheduler and the runners."""
