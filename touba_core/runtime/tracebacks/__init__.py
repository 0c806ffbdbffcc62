"""What a failed handler, provider or approval host printed or raised, made safe to show."""
