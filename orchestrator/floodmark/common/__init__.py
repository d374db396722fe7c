"""What every step uses: errors, remedies, logging, waiting and Kerberos."""
