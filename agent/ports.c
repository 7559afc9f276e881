#include "ports.h"

#include "tenantguard/base/text.h"
#include "tenantguard/sys/listeners.h"

#include <errno.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#define WHILE_ADDRESS_CURRENT MINUTES(10)
/* A port that serves the mounted certificate needs another look only when that changes. */
#define WHILE_PORT_CURRENT MINUTES(60)
#define WHILE_OUTDATED MINUTES(1)
#define WHILE_REFUSED MINUTES(1)
#define FIRST_PAUSE 500
/* Of a known TLS port that accepts connections and has never completed a handshake. */
#define MOST_FAILED_PROBES 3

/* Cluster protocols and debuggers, which can take a stray connection for a peer or stop the program. */
static const uint16_t forbidden_ports[] = {2888, 3888, 4369, 4444, 4567, 4568, 5005, 7800, 25672};

struct Prober {
	Ports *ports;
	Port *port;
	bool speaks_tls; /* as far as the options and the profile say */
	bool is_ours;    /* it has served one of the pod's certificates */
	ServedTarget target;
	ServedProbe *probe;
	Millis started_at; /* 0 unless a probe is under way */
	Millis wanted_at;
	Timer *timer;
	Backoff backoff;
	unsigned failures;
};

X509 *port_certificate(const Port *port)
{
	return sk_X509_value(port->chain, 0);
}

static bool is_outdated(const Port *port)
{
	return port->chain && !port->is_mounted && !port->is_ahead;
}

static bool was_mounted(const Volumes *volumes, const X509 *certificate)
{
	for (size_t i = 0; i < volumes->count; i++) {
		TABLE_EACH(WatchedFile, file, &volumes->items[i].files)
		{
			if (version_with_leaf(file, certificate))
				return true;
		}
	}
	return false;
}

static const Leaf *leaf_with_names_of(const Leaves *leaves, X509 *served)
{
	ARRAY_EACH (Leaf, leaf, leaves->items, leaves->count)
		if (leaves_recognize(&(Leaves){.items = leaf, .count = 1}, served))
			return leaf;
	return NULL;
}

/* Returns whether the port's certificate is one of the pod's. */
static bool recognize(const Ports *ports, Port *port)
{
	const Leaves *leaves = &ports->mounted.leaves;
	X509 *served = port_certificate(port);

	free(STEAL(port->successor));
	port->is_ahead = false;
	port->is_mounted = served && leaves_find(leaves, served);
	if (!served || port->is_mounted || was_mounted(ports->volumes, served))
		return served;
	const Leaf *namesake = leaf_with_names_of(leaves, served);
	if (!namesake && !port->named_by_user)
		return false;
	port->is_ahead =
		!port->named_by_user && ASN1_TIME_compare(X509_get0_notBefore(served),
	                                                  X509_get0_notBefore(namesake->certificate)) > 0;
	if (!port->is_ahead && served_state(served, leaves) == SERVED_STALE)
		port->successor = xstrdup((namesake ?: leaves->items)->subject);
	return true;
}

/* A refused connection costs nothing, but a failed handshake is a line in the application's log. */
static void on_failure(Prober *prober, const Error *error)
{
	bool refused = error->code == ECONNREFUSED;

	prober->port->error = *error;
	prober->failures += !refused;
	prober->backoff.longest = !prober->port->named_by_user ? WHILE_PORT_CURRENT
	                          : refused                    ? WHILE_REFUSED
	                                                       : WHILE_ADDRESS_CURRENT;
	if (prober->port->named_by_user || prober->is_ours ||
	    (prober->speaks_tls && error->code != EPROTO && prober->failures < MOST_FAILED_PROBES))
		timer_start(prober->timer, backoff_next(&prober->backoff));
}

static void on_certificate(Prober *prober)
{
	prober->is_ours = true;
	prober->backoff.longest = prober->ports->longest_pause;
	if (is_outdated(prober->port))
		timer_start(prober->timer, backoff_next(&prober->backoff));
	else
		timer_start(prober->timer,
		            jitter(prober->port->named_by_user ? WHILE_ADDRESS_CURRENT : WHILE_PORT_CURRENT));
}

static void on_probed(void *arg, ServedChain *chain, const Error *error)
{
	Prober *prober = arg;
	Port *port = prober->port;

	served_chain_free(port->chain);
	port->chain = chain;
	port->asked_at = STEAL(prober->started_at);
	port->awaited &= port->asked_at < prober->wanted_at;
	if (recognize(prober->ports, port))
		on_certificate(prober);
	else if (error)
		on_failure(prober, error);
	else
		served_chain_free(STEAL(port->chain));
	if (port->asked_at < prober->wanted_at)
		timer_start(prober->timer, 0);
	prober->ports->probed(prober->ports->arg);
}

static void start_probe(void *arg)
{
	Prober *prober = arg;
	ServedTarget *target = &prober->target;
	Error err;

	if (prober->started_at)
		return;
	prober->started_at = monotonic_now();
	if (!prober->port->named_by_user) {
		Listener listener;

		if (listener_find(target->address.port, &listener, &err) < 0) {
			on_probed(prober, NULL, &err);
			return;
		}
		target->address = listener.address;
		snprintf(target->server_name, sizeof(target->server_name), "%s",
		         prober->ports->server_name ?: "");
	}
	served_probe_start(prober->probe);
}

static void await_answer(Prober *prober)
{
	prober->port->awaited = true;
	prober->wanted_at = monotonic_now();
	prober->failures = 0;
	backoff_reset(&prober->backoff);
	timer_start(prober->timer, 0);
}

/* A server may choose its certificate by this name, or skip its reload logic without one. */
static char *name_to_ask_for(const X509 *certificate)
{
	GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
	char *found = NULL;

	for (int i = 0; i < sk_GENERAL_NAME_num(names) && !found; i++) {
		const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

		if (name->type == GEN_DNS && ASN1_STRING_length(name->d.dNSName) > 0)
			found = xmemdup(ASN1_STRING_get0_data(name->d.dNSName),
			                (size_t)ASN1_STRING_length(name->d.dNSName));
	}
	GENERAL_NAMES_free(names);
	if (found && *found == '*')
		*found = 'a';
	return found ?: xstrdup("localhost");
}

void ports_try_all(Ports *ports)
{
	for (size_t i = 0; !ports->all_tried && ports->mounted.leaves.count && i < ports->count; i++)
		if (!ports->items[i].asked_at)
			await_answer(&ports->probers[i]);
	ports->all_tried |= ports->mounted.leaves.count > 0;
}

void ports_update(Ports *ports)
{
	SCOPED(TlsSummary) earlier = STEAL(ports->mounted);
	const Leaves *leaves = &ports->mounted.leaves;
	const Leaf *newest = NULL;
	bool renewed = false;

	ARRAY_EACH (const Volume, volume, ports->volumes->items, ports->volumes->count) {
		tls_summary_add(&ports->mounted, &volume->tls);
		/* The served certificate may be the one that could not be read. */
		ports->mounted.leaves.incomplete |= !volume->checked;
		for (size_t i = 0; i < volume->tls.leaves.count; i++) {
			const Leaf *leaf = &volume->tls.leaves.items[i];

			if (leaves_find(&earlier.leaves, leaf->certificate))
				continue;
			newest = newest ?: leaf;
			renewed |= volume->has_changed;
		}
	}
	if (newest) {
		free(ports->server_name);
		ports->server_name = name_to_ask_for(newest->certificate);
	}
	ARRAY_EACH (Prober, prober, ports->probers, ports->count) {
		bool is_known = prober->port->named_by_user || prober->is_ours ||
		                (prober->speaks_tls && leaves->count);

		if (!recognize(ports, prober->port))
			served_chain_free(STEAL(prober->port->chain));
		if (renewed || (is_known && (newest || !ports->started)))
			await_answer(prober);
	}
	ports->started = true;
}

void ports_probe_outdated(Ports *ports, Millis delay)
{
	ARRAY_EACH (Prober, prober, ports->probers, ports->count) {
		if (!is_outdated(prober->port))
			continue;
		if (!delay)
			backoff_reset(&prober->backoff);
		timer_start_by(prober->timer, delay ?: FIRST_PAUSE / 2);
	}
}

bool ports_have_looked(const Ports *ports)
{
	for (size_t i = 0; i < ports->count; i++)
		if (ports->items[i].awaited && !ports->items[i].asked_at && ports->probers[i].speaks_tls)
			return false;
	return ports->started;
}

bool ports_are_awaited(const Ports *ports)
{
	for (size_t i = 0; i < ports->count; i++)
		if (ports->items[i].awaited)
			return true;
	return false;
}

static void add_port(Ports *ports, Loop *loop, Port port, bool speaks_tls, ServedTarget target)
{
	Prober *prober = &ports->probers[ports->count];

	*prober = (Prober){.ports = ports,
	                   .port = &ports->items[ports->count++],
	                   .speaks_tls = speaks_tls,
	                   .target = target,
	                   .timer = timer_new(loop, start_probe, prober),
	                   .backoff.first = FIRST_PAUSE};
	prober->probe = served_probe_new(loop, &prober->target, on_probed, prober);
	error_set(&port.error, ETIMEDOUT, "no answer yet");
	*prober->port = port;
}

static bool may_add_port(const Ports *ports, uint16_t number)
{
	for (size_t i = 0; i < COUNT_OF(forbidden_ports); i++)
		if (forbidden_ports[i] == number)
			return false;
	for (size_t i = 0; i < ports->count; i++)
		if (ports->probers[i].target.address.port == number)
			return false;
	return true;
}

static void add_declared(Ports *ports, Loop *loop, const Profile *profile, const StringList *numbers,
                         bool marked_as_tls)
{
	for (size_t i = 0; i < numbers->count; i++) {
		uint16_t number = (uint16_t)strtoul(numbers->items[i], NULL, 10);
		bool listed = profile_tls_port(profile, number);
		ServedTarget target = {.address.port = number,
		                       .opening = handshake_opening(profile, number),
		                       .from_loopback = true};

		/* Beside its own protocol, a database may serve metrics over plain TLS. */
		target.fallback = listed ? target.opening : OPENING_NONE;
		if (may_add_port(ports, number))
			add_port(ports, loop, (Port){.name = xasprintf("port/%u", number)},
			         marked_as_tls || listed, target);
	}
}

void ports_start(Ports *ports, Loop *loop, const AgentSettings *settings, const Profile *profile,
                 const Volumes *volumes, void (*probed)(void *arg), void *arg)
{
	const StringList *addresses = &settings->guard.serves;
	size_t most = addresses->count + settings->tls_ports.count + settings->other_ports.count;
	Millis grace = settings->guard.grace;

	*ports = (Ports){.items = xcalloc(most, sizeof(Port)),
	                 .volumes = volumes,
	                 .longest_pause = grace < SECONDS(1)       ? SECONDS(1)
	                                  : grace < WHILE_OUTDATED ? grace
	                                                           : WHILE_OUTDATED,
	                 .probed = probed,
	                 .arg = arg,
	                 .probers = xcalloc(most, sizeof(Prober))};
	for (size_t i = 0; i < addresses->count; i++)
		add_port(ports, loop, (Port){.name = xstrdup(addresses->items[i]), .named_by_user = true},
		         true,
		         served_target(addresses->items[i], guard_server_name(&settings->guard), profile));
	add_declared(ports, loop, profile, &settings->tls_ports, true);
	add_declared(ports, loop, profile, &settings->other_ports, false);
}

void ports_clear(Ports *ports)
{
	for (size_t i = 0; i < ports->count; i++) {
		served_probe_free(ports->probers[i].probe);
		timer_free(ports->probers[i].timer);
		served_chain_free(ports->items[i].chain);
		free(ports->items[i].name);
		free(ports->items[i].successor);
	}
	tls_summary_clear(&ports->mounted);
	free(ports->server_name);
	free(ports->probers);
	free(ports->items);
	*ports = (Ports){0};
}
