#include "collector/daemon/time/sockets.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "protocol/sys.h"

/* The tables take milliseconds to read, and long with many connections. */
#define READING_SHARE 100
#define NAMES_MAX 100000

void sockets_deinit(struct sockets *sockets)
{
	g_clear_pointer(&sockets->names, g_hash_table_unref);
}

static unsigned port_of(const char *endpoint)
{
	const char *colon = strchr(endpoint, ':');

	return colon ? (unsigned)strtoul(colon + 1, NULL, 16) : 0;
}

/* The server's end, whose port is the lower: a client's is another for each connection. */
static char *name_internet(const char *protocol, const char *own, const char *peer)
{
	const char *server = port_of(peer) && port_of(peer) < port_of(own) ? peer : own;
	size_t word_count = MIN(strcspn(server, ":") / 8, 4);
	char host[INET6_ADDRSTRLEN] = "";
	uint32_t words[4] = { 0 };

	for (size_t i = 0; i < word_count; i++) {
		char digits[9] = "";

		words[i] = (uint32_t)strtoul(memcpy(digits, server + 8 * i, 8), NULL, 16);
	}
	inet_ntop(word_count == 1 ? AF_INET : AF_INET6, words, host, sizeof(host));
	return g_strdup_printf(word_count == 1 ? "%s %s:%u" : "%s [%s]:%u", protocol, host,
			       port_of(server));
}

/* `protocol` is NULL for the table of Unix sockets. */
static void read_table(struct sockets *sockets, uint32_t tid, const char *table,
		       const char *protocol)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/net/%s", tid, table), *line = NULL;
	FILE *file = fopen(path, "re");
	char own[48], peer[48], inode[24];

	for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
		char *name = NULL;
		int rest = 0;

		if (protocol && sscanf(line, "%*s %47s %47s %*s %*s %*s %*s %*s %*s %23s", own,
				       peer, inode) == 3)
			name = name_internet(protocol, own, peer);
		else if (!protocol &&
			 sscanf(line, "%*s %*s %*s %*s %*s %*s %23s %n", inode, &rest) == 1)
			name = line[rest] == '/' ?
				       g_strconcat("socket ", g_strchomp(line + rest), NULL) :
				       NULL;
		else
			continue;
		g_hash_table_insert(sockets->names, GSIZE_TO_POINTER(strtoull(inode, NULL, 10)),
				    name);
	}
	if (file)
		(void)fclose(file);
}

const char *sockets_name(struct sockets *sockets, uint32_t tid, uint64_t inode)
{
	static const struct {
		const char *table, *protocol;
	} tables[] = { { "unix", NULL },
		       { "tcp", "TCP" },
		       { "tcp6", "TCP" },
		       { "udp", "UDP" },
		       { "udp6", "UDP" } };
	void *key = GSIZE_TO_POINTER(inode);

	if (!sockets->names || g_hash_table_size(sockets->names) > NAMES_MAX) {
		sockets_deinit(sockets);
		sockets->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	}
	if (!g_hash_table_contains(sockets->names, key) &&
	    monotonic_ns() >= sockets->next_reading_ns) {
		uint64_t before_ns = thread_cpu_ns();

		for (size_t i = 0;
		     i < LENGTH(tables) && !g_hash_table_contains(sockets->names, key); i++)
			read_table(sockets, tid, tables[i].table, tables[i].protocol);
		sockets->next_reading_ns =
			monotonic_ns() + (thread_cpu_ns() - before_ns) * READING_SHARE;
	}
	return g_hash_table_lookup(sockets->names, key) ?: "a socket";
}
