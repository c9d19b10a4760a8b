"""Key readers: each turns one form of input into chunks of encoded keys, and knows no filter."""
