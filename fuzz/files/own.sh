echo x; echo 1
