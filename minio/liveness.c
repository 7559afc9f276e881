#include "liveness.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

#define HEAD_MAX 16384
#define HEAD_END "\r\n\r\n"

struct Liveness {
	Loop *loop;
	int port;
	char *server_name;
	char *request;
	SSL_CTX *context;
	LivenessDone *done;
	void *arg;
	Timer *timer;

	struct bufferevent *stream; /* or NULL */
	bool tls;
	bool asking;
	bool reused; /* the stream is older than the question */
	int connect_error;
};

int liveness_status(const char *bytes, size_t size)
{
	static const char pattern[] = "HTTP/1.# ###";
	int digits = 0;

	for (size_t i = 0; i < size && pattern[i]; i++) {
		if (pattern[i] == '#' ? bytes[i] < '0' || bytes[i] > '9' : bytes[i] != pattern[i])
			return -1;
		digits = pattern[i] == '#' ? digits * 10 + bytes[i] - '0' : 0;
	}
	if (size < sizeof(pattern) || !memmem(bytes, size, HEAD_END, strlen(HEAD_END)))
		return size > HEAD_MAX ? -1 : 0;
	return digits ? digits : -1;
}

static void hang_up(Liveness *liveness)
{
	if (liveness->stream)
		bufferevent_free(STEAL(liveness->stream));
	ERR_clear_error();
}

static void finish(Liveness *liveness, int status, const Error *error)
{
	liveness->asking = false;
	timer_stop(liveness->timer);
	liveness->done(liveness->arg, status, error);
}

static void give_up(Liveness *liveness, int code, const char *why)
{
	Error error;

	error_set(&error, code, "port %d: %s", liveness->port, why);
	hang_up(liveness);
	finish(liveness, 0, &error);
}

static void on_bytes(struct bufferevent *stream, void *arg)
{
	Liveness *liveness = arg;
	struct evbuffer *input = bufferevent_get_input(stream);
	size_t size = evbuffer_get_length(input);
	int status = liveness_status((const char *)evbuffer_pullup(input, -1), size);

	if (!liveness->asking) {
		hang_up(liveness);
	} else if (status < 0) {
		give_up(liveness, EPROTO, "the answer is not HTTP");
	} else if (status) {
		evbuffer_drain(input, size);
		finish(liveness, status, NULL);
	}
}

static void send_request(Liveness *liveness);

static void on_event(struct bufferevent *stream, short what, void *arg)
{
	Liveness *liveness = arg;
	int code = what & BEV_EVENT_ERROR ? errno : 0;

	(void)stream;
	if (what & BEV_EVENT_CONNECTED)
		return;
	hang_up(liveness);
	/* MinIO may close an idle connection just as it is used. */
	if (liveness->asking && liveness->reused)
		send_request(liveness);
	else if (liveness->asking)
		give_up(liveness, EIO,
		        code == ECONNREFUSED ? strerror(code)
		        : liveness->tls      ? "the TLS connection failed"
		                             : "the connection ended");
}

static int open_stream(Liveness *liveness)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
	                              .sin_port = htons((uint16_t)liveness->port),
	                              .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	AUTO_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
	    (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 && errno != EINPROGRESS))
		return -1;
	if (liveness->tls) {
		SSL *ssl = must_allocate(SSL_new(liveness->context));

		SSL_set_tlsext_host_name(ssl, liveness->server_name);
		liveness->stream = must_allocate(
			bufferevent_openssl_socket_new(liveness->loop, steal_fd(&fd), ssl,
		                                       BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE));
	} else {
		liveness->stream = must_allocate(
			bufferevent_socket_new(liveness->loop, steal_fd(&fd), BEV_OPT_CLOSE_ON_FREE));
	}
	bufferevent_setcb(liveness->stream, on_bytes, NULL, on_event, liveness);
	bufferevent_enable(liveness->stream, EV_READ);
	return 0;
}

static void send_request(Liveness *liveness)
{
	liveness->reused = liveness->stream != NULL;
	if (!liveness->stream && open_stream(liveness) < 0) {
		liveness->connect_error = errno;
		timer_start(liveness->timer, 0);
		return;
	}
	bufferevent_write(liveness->stream, liveness->request, strlen(liveness->request));
}

static void on_timer(void *arg)
{
	Liveness *liveness = arg;

	if (liveness->connect_error)
		give_up(liveness, liveness->connect_error, strerror(liveness->connect_error));
	else
		give_up(liveness, ETIMEDOUT, "no answer in time");
}

void liveness_ask(Liveness *liveness, bool tls, Millis limit)
{
	if (tls != liveness->tls)
		hang_up(liveness);
	liveness->tls = tls;
	liveness->asking = true;
	liveness->connect_error = 0;
	timer_start(liveness->timer, limit);
	send_request(liveness);
}

Liveness *liveness_new(Loop *loop, int port, const char *server_name, LivenessDone *done, void *arg)
{
	Liveness *liveness = xmalloc(sizeof(*liveness));

	*liveness = (Liveness){
		.loop = loop,
		.port = port,
		.server_name = xstrdup(server_name),
		.request = xasprintf("HEAD /minio/health/live HTTP/1.1\r\nHost: localhost:%d" HEAD_END, port),
		.context = must_allocate(SSL_CTX_new(TLS_client_method())),
		.done = done,
		.arg = arg,
		.timer = timer_new(loop, on_timer, liveness),
	};
	return liveness;
}

void liveness_free(Liveness *liveness)
{
	if (!liveness)
		return;
	hang_up(liveness);
	timer_free(liveness->timer);
	SSL_CTX_free(liveness->context);
	free(liveness->server_name);
	free(liveness->request);
	free(liveness);
}
