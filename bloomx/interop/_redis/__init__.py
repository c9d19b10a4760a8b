"""RedisBloom's filter: the class, its keys, its dumps, and their way to and from a server."""
