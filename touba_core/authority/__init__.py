"""What a program can reach, under which approval, and at what worst cost."""
