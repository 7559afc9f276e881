#include "trust_path.h"

#define MAX_SIGNATURES 200
#define MAX_RETRIES 4

typedef STACK_OF(X509) Stack;

static void free_stack(Stack *stack)
{
	sk_X509_free(stack);
}

DEFINE_AUTO(Stack, free_stack)
DEFINE_AUTO(X509_STORE, X509_STORE_free)
DEFINE_AUTO(X509_STORE_CTX, X509_STORE_CTX_free)

typedef struct {
	Link link;
	size_t order;
	bool dropped;
} Candidate;

typedef struct {
	const Pair *pair;
	time_t valid_at;
	long *signatures_left;
	Candidate *candidates;
	size_t count;
	bool has_anchor;
	bool pinned; /* a CA file holds the leaf itself, as under the MinIO Operator */
	time_t next_change;
	TrustPath path; /* of the present attempt */
} Search;

X509 *trust_path_at(const TrustPath *path, size_t index)
{
	return path->links[index].certificate->decoded;
}

char *trust_path_flaw(const TrustPath *path)
{
	X509 *x509 = trust_path_at(path, path->flawed_link);
	AUTO(char) title = x509_title(x509);

	if (path->flaw == X509_V_ERR_PATH_LENGTH_EXCEEDED)
		return xasprintf("its chain has more CAs below %s than that CA's path length allows", title);
	if (path->flaw != X509_V_ERR_INVALID_CA)
		return xasprintf("%s has a name that the name constraints of a CA above it forbid", title);
	if (X509_get_extension_flags(x509) & EXFLAG_CA)
		return xasprintf("its issuer %s may not sign certificates: its key usage lacks keyCertSign",
		                 title);
	return xasprintf("its issuer %s is marked as not being a CA, or lacks the mark of one", title);
}

void trusted_files_clear(TrustedFiles *trusted)
{
	free(trusted->items);
	*trusted = (TrustedFiles){0};
}

static bool is_candidate(const Search *search, const Certificate *certificate)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->candidates[i].link.certificate == certificate)
			return true;
	return false;
}

/* Only those with the issuer's name, so that the hundreds of a CA bundle are never decoded. */
static void add_issuers_of(Search *search, const X509 *child, const Material *source)
{
	for (size_t i = 0; i < source->pem.certificate_count; i++) {
		Certificate *certificate = &source->pem.certificates[i];

		if (!certificate_is_named(certificate, X509_get_issuer_name(child)) ||
		    certificate_equal(certificate, search->pair->leaf) || is_candidate(search, certificate))
			continue;
		if (search->count >= MAX_SIGNATURES || *search->signatures_left <= 0 ||
		    !certificate_x509(certificate)) {
			search->path.undecided = true;
			return;
		}
		const Candidate added = {{certificate, source}, search->count, false};
		time_t start = x509_start(certificate->decoded);

		*ARRAY_PUSH(search->candidates, search->count) = added;
		search->has_anchor |= source != search->pair->chain;
		if (start > search->valid_at && (!search->next_change || start < search->next_change))
			search->next_change = start;
	}
}

static int last_to_end_first(const void *left, const void *right)
{
	const Candidate *a = left;
	const Candidate *b = right;
	time_t a_end = x509_end(a->link.certificate->decoded);
	time_t b_end = x509_end(b->link.certificate->decoded);

	return a_end != b_end ? (a_end < b_end) - (a_end > b_end)
	                      : (a->order > b->order) - (a->order < b->order);
}

/* OpenSSL takes the first issuer that is valid, so the order decides between a CA and its renewal. */
static void list_candidates(Search *search, const TrustedFiles *trusted)
{
	const Pair *pair = search->pair;

	for (size_t next = 0, children = 0; next <= search->count; next++) {
		Link child = next ? search->candidates[next - 1].link : (Link){pair->leaf, pair->chain};

		if (child.source != pair->chain)
			continue;
		if (children++ == MAX_CHAIN) {
			search->path.undecided = true;
			break;
		}
		for (size_t i = 0; i < trusted->count; i++)
			add_issuers_of(search, child.certificate->decoded, trusted->items[i]);
		add_issuers_of(search, child.certificate->decoded, pair->chain);
	}
	if (search->count)
		qsort(search->candidates, search->count, sizeof(Candidate), last_to_end_first);
}

static bool has_signed(Search *search, X509 *issuer, X509 *child)
{
	if (X509_NAME_cmp(X509_get_subject_name(issuer), X509_get_issuer_name(child)) != 0)
		return false;
	if ((*search->signatures_left)-- > 0 && x509_can_verify(child, issuer))
		return X509_verify(child, X509_get0_pubkey(issuer)) == 1;
	search->path.undecided = true;
	return false;
}

/* By the signature: key identifiers are often absent, and a replaced CA keeps its name. */
static int on_issuer(X509_STORE_CTX *context, X509 *child, X509 *issuer)
{
	return has_signed(X509_STORE_CTX_get_app_data(context), issuer, child);
}

/* In place of OpenSSL's pass over signatures and dates: on_issuer() did the one, check_dates() does the
 * other. */
static int on_built(X509_STORE_CTX *context)
{
	(void)context;
	return 1;
}

/* Goes on after every error, since a path that reaches no CA still has dates. */
static int on_error(int ok, X509_STORE_CTX *context)
{
	TrustPath *path = &((Search *)X509_STORE_CTX_get_app_data(context))->path;
	int error = ok ? X509_V_OK : X509_STORE_CTX_get_error(context);

	path->undecided |= error == X509_V_ERR_CERT_CHAIN_TOO_LONG;
	if (!path->flaw &&
	    (error == X509_V_ERR_INVALID_CA || error == X509_V_ERR_PATH_LENGTH_EXCEEDED ||
	     error == X509_V_ERR_PERMITTED_VIOLATION || error == X509_V_ERR_EXCLUDED_VIOLATION)) {
		path->flaw = error;
		path->flawed_link = (size_t)X509_STORE_CTX_get_error_depth(context);
	}
	return 1;
}

static void add_link(Search *search, const X509 *x509)
{
	TrustPath *path = &search->path;

	for (size_t i = 0; i < search->count && path->length < MAX_PATH_LINKS; i++) {
		Link link = search->candidates[i].link;

		if (link.certificate->decoded == x509) {
			path->links[path->length++] = link;
			path->anchored = link.source != search->pair->chain;
		}
	}
}

static void verify(Search *search)
{
	X509 *leaf = search->pair->leaf->decoded;
	AUTO(Stack) anchors = must_allocate(sk_X509_new_null());
	AUTO(Stack) sent = must_allocate(sk_X509_new_null());
	AUTO(X509_STORE) store = must_allocate(X509_STORE_new());
	AUTO(X509_STORE_CTX) context = must_allocate(X509_STORE_CTX_new());
	TrustPath *path = &search->path;

	*path = (TrustPath){{{search->pair->leaf, search->pair->chain}}, 1, .undecided = path->undecided};
	ARRAY_EACH (const Candidate, each, search->candidates, search->count)
		if (!each->dropped)
			sk_X509_push(each->link.source == search->pair->chain ? sent : anchors,
			             each->link.certificate->decoded);
	X509_STORE_set_check_issued(store, on_issuer);
	X509_STORE_set_verify(store, on_built);
	X509_STORE_set_verify_cb(store, on_error);
	X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_TRUSTED_FIRST);
	X509_STORE_set_depth(store, MAX_PATH_LINKS - 2);
	must_allocate(X509_STORE_CTX_init(context, store, leaf, sent) ? context : NULL);
	X509_STORE_CTX_set0_trusted_stack(context, anchors);
	X509_STORE_CTX_set_time(context, 0, search->valid_at);
	X509_STORE_CTX_set_app_data(context, search);
	path->undecided |= X509_verify_cert(context) != 1;

	const Stack *built = X509_STORE_CTX_get0_chain(context);
	for (int i = 1; i < sk_X509_num(built); i++)
		add_link(search, sk_X509_value(built, i));
	if (path->flawed_link >= path->length)
		path->flaw = 0;
	/* OpenSSL seeks no issuer for what looks self-signed. Go does, so that is CertRejected's to report.
	 */
	for (int i = 0; path->length == 1 && x509_is_self_issued(leaf) && i < sk_X509_num(anchors); i++)
		if (has_signed(search, sk_X509_value(anchors, i), leaf))
			add_link(search, sk_X509_value(anchors, i));
}

/* The CA that another path should avoid; or NULL. */
static const Certificate *weak_link(const Search *search)
{
	const TrustPath *path = &search->path;
	size_t weak = path->flaw || !path->anchored ? path->length - 1 : 0;

	if (path->flaw == X509_V_ERR_INVALID_CA)
		weak = path->flawed_link;
	for (size_t i = 1; i < path->length && !weak; i++)
		if (x509_start(trust_path_at(path, i)) > search->valid_at ||
		    x509_end(trust_path_at(path, i)) < search->valid_at)
			weak = i;
	return weak ? path->links[weak].certificate : NULL;
}

/* OpenSSL never turns back, but Go and Java do. A fault counts only where no path is sound. */
static TrustPath best_path(Search *search)
{
	verify(search);
	TrustPath first = search->path;

	for (int i = 0; i < MAX_RETRIES && search->has_anchor && search->count > 1 && weak_link(search);
	     i++) {
		for (size_t j = 0; j < search->count; j++)
			search->candidates[j].dropped |=
				search->candidates[j].link.certificate == weak_link(search);
		verify(search);
	}
	return search->path.anchored && !weak_link(search) ? search->path : first;
}

static bool is_pinned(const Certificate *leaf, const TrustedFiles *trusted)
{
	for (size_t i = 0; i < trusted->count; i++)
		for (size_t j = 0; j < trusted->items[i]->pem.certificate_count; j++)
			if (certificate_equal(&trusted->items[i]->pem.certificates[j], leaf))
				return true;
	return false;
}

TrustPath trust_path_find(const Pair *pair, const TrustedFiles *trusted, time_t valid_at,
                          long *signatures_left)
{
	Search search = {pair, valid_at, signatures_left, .pinned = is_pinned(pair->leaf, trusted)};
	TrustPath path = {.links = {{pair->leaf, pair->chain}}, .length = 1};

	if (!search.pinned || !x509_is_self_issued(pair->leaf->decoded))
		list_candidates(&search, trusted);
	path.undecided = search.path.undecided;
	if (search.count)
		path = best_path(&search);
	free(search.candidates);
	for (size_t i = 1; i < path.length; i++)
		path.links[i].certificate->on_a_path = true;
	/* Go looks no further than a certificate that it was told to trust. */
	if (search.pinned)
		path.flaw = 0;
	path.anchored |= search.pinned;
	path.next_change = search.next_change;
	return path;
}

bool trust_reaches(X509 *leaf, STACK_OF(X509) * issuers, Certificate *authority)
{
	SCOPED(Pem) sent = {0};
	long signatures_left = MAX_SIGNATURES;

	if (!pem_add_x509(&sent, leaf) || !certificate_x509(&sent.certificates[0]))
		return false;
	for (int i = 0; i < sk_X509_num(issuers) && i < MAX_CHAIN; i++)
		pem_add_x509(&sent, sk_X509_value(issuers, i));

	Material chain = {.pem = sent};
	const Material *anchor = &(Material){.pem = {.certificates = authority, .certificate_count = 1}};

	return trust_path_find(&(Pair){.chain = &chain, .leaf = &sent.certificates[0]},
	                       &(TrustedFiles){&anchor, 1}, 0, &signatures_left)
	        .anchored;
}
