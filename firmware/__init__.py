"""What `quietnode flash` compiles and copies to a board."""
