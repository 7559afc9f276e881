/* ChainUntrusted: whether each certificate leads to the CAs that its peers will use. */
#include "chain.h"

#include "../formats/certificate_traits.h"
#include "tenantguard/base/text.h"

#include <string.h>

/* Whether `material` is a CA file for the pair: in its folder or one above, or in a `CAs` folder there. */
static bool trusts(const Pair *pair, const Material *material)
{
	const char *name = material->file->name;
	Span folder = {name, (size_t)(name_base(name) - name)};

	if (material == pair->chain || !material->authority)
		return false;
	if (span_is(folder, "CAs/") || span_ends(folder, "/CAs/"))
		folder.size -= strlen("CAs/");
	return strncmp(pair->chain->file->name, folder.at, folder.size) == 0;
}

static bool holds_issuer(const Material *material, const X509 *x509)
{
	for (size_t i = 0; i < material->pem.certificate_count; i++)
		if (certificate_is_named(&material->pem.certificates[i], X509_get_issuer_name(x509)))
			return true;
	return false;
}

static const Material *namesake_of_issuer(const Chain *chain, const TrustedFiles *trusted, const X509 *x509)
{
	for (size_t i = 0; i < trusted->count; i++) {
		const Material *material = trusted->items[i];

		if (name_has_word(material->file->name, "client clients") && !pair_is_client(chain->pair))
			continue;
		if (holds_issuer(material, x509))
			return material;
	}
	return NULL;
}

/* The CA file that, by its name and place, should hold this certificate's own CA. */
static const Material *own_authority(const Chain *chain)
{
	const Material *found = NULL;

	for (size_t i = 0; i < chain->inventory->count; i++) {
		const Material *material = &chain->inventory->materials[i];
		const SecretFile *file = material->file;

		if (!trusts(chain->pair, material) || !material->pem.certificate_count)
			continue;
		/* A truststore is for the other side's certificates, which among peers are of the same CA. */
		if (material->store) {
			found = found ?: chain->rules->peer ? material : NULL;
			continue;
		}
		AUTO(char) rest =
			name_without(file->name, "ca cacert rootca root tls crt cert certificate pem");
		/* A projected service account brings the cluster's CA under the same name. */
		if (!*rest && same_folder(file, chain->pair->chain->file) &&
		    !(file_beside(chain->inventory->secret, file, "token") &&
		      file_beside(chain->inventory->secret, file, "namespace")))
			return material;
		if (!found && text_starts_with(file->name, "CAs/"))
			found = material;
	}
	return found;
}

/* Then the missing link may be in what could not be read. */
static bool any_damage(const Chain *chain)
{
	for (size_t i = 0; i < chain->inventory->count; i++) {
		const Material *material = &chain->inventory->materials[i];

		if (trusts(chain->pair, material) &&
		    (material->pem.damage || material->fault || material->file->error ||
		     (chain->rules->peer && material->store > STORE_OPEN)))
			return true;
	}
	return chain->pair->chain->pem.damage || chain->inventory->overflowed;
}

/* Only a warning: a CA that is there to verify clients looks the same as a missing intermediate. */
static void report_unreached(const Chain *chain, const Material *authority, const char *issuer)
{
	const Material *own = chain->pair->chain;
	bool bare = chain->path->length == 1 && !x509_is_self_issued(trust_path_at(chain->path, 0));
	bool beside = same_folder(authority->file, own->file) || authority->store;
	const char *place = beside ? authority->file->name : "CAs/";

	if (!bare && !beside)
		return;
	AUTO(char) what =
		bare ? xasprintf("its issuer %s is neither in this file nor in %s", issuer, place)
		     : xasprintf("its chain ends at the issuer %s, which is not in %s", issuer, place);
	finding_set_fix(
		findings_add(chain->findings, CODE_CHAIN_UNTRUSTED, SEVERITY_WARNING, own->subject,
	                     "%s: an intermediate is missing, or that is another CA", what),
		"Add %s to %s or to %s.%s", issuer, name_base(own->file->name), place,
		authority->store ? "" : " If that CA is only for verifying clients, name it client-ca.crt.");
}

bool has_issuer_anywhere(const Inventory *inventory, const X509 *x509)
{
	for (size_t i = 0; i < inventory->count; i++)
		if (holds_issuer(&inventory->materials[i], x509))
			return true;
	return false;
}

bool lacks_public_intermediate(const Pair *pair)
{
	X509 *leaf = pair->leaf->decoded;

	return x509_is_public(leaf) && !x509_is_ca(leaf) && !pair->chain->pem.damage &&
	       !holds_issuer(pair->chain, leaf);
}

void report_public_leaf(const Pair *pair, Findings *findings)
{
	AUTO(char) issuer = x509_name_text(X509_get_issuer_name(pair->leaf->decoded));

	finding_set_fix(findings_add(findings, CODE_CHAIN_UNTRUSTED, SEVERITY_WARNING, pair->chain->subject,
	                             "it is from a public CA, and lacks the intermediate %s: browsers may "
	                             "find that, but other clients refuse it",
	                             issuer),
	                "Append the CA's intermediate to %s, as in fullchain.pem.",
	                name_base(pair->chain->file->name));
}

static void check_trust(const Chain *chain, const TrustedFiles *own, const TrustedFiles *apart)
{
	X509 *top = trust_path_at(chain->path, chain->path->length - 1);
	AUTO(char) issuer = x509_name_text(X509_get_issuer_name(top));
	const Material *namesake = namesake_of_issuer(chain, own, top);
	const Material *far_namesake = namesake_of_issuer(chain, apart, top);
	const Material *authority = own_authority(chain);
	/* A client's ca.crt is the server's CA, and a certificate without a key is somebody else's. */
	bool serves = !pair_is_client(chain->pair) && !pair_is_authority(chain->pair) &&
	              (chain->pair->key || text_equal(chain->pair->chain->stem, "tls"));

	if (namesake)
		finding_set_fix(
			findings_add(
				chain->findings, CODE_CHAIN_UNTRUSTED, SEVERITY_ERROR,
				chain->pair->chain->subject,
				"%s holds a CA of the same name as its issuer, %s, but with another key: the "
				"CA was replaced",
				namesake->file->name, issuer),
			"Issue the certificate again under the new CA, and until then keep both CAs in %s.",
			namesake->file->name);
	/* Only a warning: two clusters of one operator may give their CAs the same name. */
	else if (far_namesake && serves)
		finding_set_fix(
			findings_add(
				chain->findings, CODE_CHAIN_UNTRUSTED, SEVERITY_WARNING,
				far_namesake->subject,
				"it holds a CA of the same name as %s, the issuer of %s, but with another "
				"key: the CA was replaced",
				issuer, chain->pair->chain->subject),
			"Issue the certificate again under the new CA, and until then keep both CAs here.");
	else if (serves && chain->path->length == 1 && !x509_is_self_issued(top) &&
	         holds_issuer(chain->pair->chain, top))
		finding_set_fix(
			findings_add(chain->findings, CODE_CHAIN_UNTRUSTED, SEVERITY_WARNING,
		                     chain->pair->chain->subject,
		                     "the CA that follows it has the name of its issuer, %s, but another key",
		                     issuer),
			"Put the CA that issued the certificate in its place.");
	/* Some servers take the intermediates from a file of their own. */
	else if (serves && chain->pair->key && lacks_public_intermediate(chain->pair) &&
	         !has_issuer_anywhere(chain->inventory, top))
		report_public_leaf(chain->pair, chain->findings);
	/* A public certificate leads to the roots of its clients, and ca.crt has another use. */
	else if (authority && serves && (chain->rules->peer || !x509_is_public(chain->pair->leaf->decoded)))
		report_unreached(chain, authority, issuer);
}

static void check_flaw(const Chain *chain)
{
	const TrustPath *path = chain->path;
	X509 *leaf = trust_path_at(path, 0);
	bool of_names = path->flaw != X509_V_ERR_INVALID_CA && path->flaw != X509_V_ERR_PATH_LENGTH_EXCEEDED;
	X509 *top = trust_path_at(path, path->length - 1);
	bool of_root = path->anchored && (of_names ? X509_get_ext_by_NID(top, NID_name_constraints, -1) >= 0
	                                           : path->flawed_link == path->length - 1);
	bool spared = of_root && path->flaw != X509_V_ERR_INVALID_CA &&
	              is_read_by_java(chain->pair->chain, chain->rules);
	/* Clients may trust a lower CA, Go holds no common name against constraints, and Java spares its
	 * roots. */
	bool certain = chain->pair->key && (path->anchored || path->flawed_link <= 1) &&
	               (!of_names || x509_has_alternative_names(leaf)) && !spared;
	AUTO(char) flaw = trust_path_flaw(path);

	finding_set_fix(
		findings_add(chain->findings, CODE_CHAIN_UNTRUSTED,
	                     certain ? SEVERITY_ERROR : SEVERITY_WARNING, chain->pair->chain->subject, "%s",
	                     flaw),
		"%s",
		of_names ? "Issue the certificate again with only the names that its CAs permit."
		: path->flaw == X509_V_ERR_INVALID_CA
			? "Issue that CA again with basicConstraints CA:TRUE and keyUsage keyCertSign."
			: "Issue the certificate from a CA higher up, or that CA again with a longer "
			  "pathlen.");
}

/* OpenSSL and Go hold a CA's extended key usage against all that it signs. Java does not. */
static void check_delegated_usage(const Chain *chain)
{
	if (!chain->pair->key || pair_is_client(chain->pair) || pair_is_authority(chain->pair) ||
	    !(X509_get_extension_flags(trust_path_at(chain->path, 0)) & EXFLAG_XKUSAGE))
		return;
	for (size_t i = 1; i < chain->path->length; i++) {
		X509 *issuer = trust_path_at(chain->path, i);
		bool serves = x509_allows(issuer, XKU_SSL_SERVER);

		if (serves && (!chain->rules->peer || x509_allows(issuer, XKU_SSL_CLIENT)))
			continue;
		AUTO(char) title = x509_title(issuer);
		finding_set_fix(
			findings_add(chain->findings, CODE_USAGE_MISSING, SEVERITY_WARNING,
		                     chain->pair->chain->subject,
		                     "the extended key usage of its CA %s lacks %s, so OpenSSL and Go "
		                     "refuse it from a %s",
		                     title, serves ? "clientAuth" : "serverAuth",
		                     serves ? "client" : "server"),
			"Issue the certificate from a CA that has that usage, or no extended key usage.");
		return;
	}
}

static void list_own_authorities(const Inventory *inventory, const Pair *pair, TrustedFiles *out)
{
	for (size_t i = 0; i < inventory->count; i++)
		if (trusts(pair, &inventory->materials[i]))
			*ARRAY_PUSH(out->items, out->count) = &inventory->materials[i];
}

/* A CA that is stored beside another certificate is that one's. */
static bool holds_only_authorities(const Inventory *inventory)
{
	for (size_t i = 0; i < inventory->pair_count; i++)
		if (!pair_is_authority(&inventory->pairs[i]))
			return false;
	return true;
}

/* Strimzi and CloudNativePG keep the CA in a Secret of its own. */
static void list_authorities_apart(const Inventory *own, const Inventories *all, TrustedFiles *out)
{
	ARRAY_EACH (const Inventory, other, all->items, all->count) {
		if (other == own || !holds_only_authorities(other))
			continue;
		for (size_t i = 0; i < other->count; i++)
			if (other->materials[i].authority)
				*ARRAY_PUSH(out->items, out->count) = &other->materials[i];
	}
}

static TrustPath find_path(Inventory *inventory, const Pair *pair, const TrustedFiles *trusted,
                           const SecretRules *rules)
{
	return trust_path_find(pair, trusted, rules->now + CLOCK_SKEW, &inventory->signatures_left);
}

/* The intermediate that the pair's own file gives it, and that no CA file holds; or NULL. */
static X509 *needed_intermediate(const Chain *chain)
{
	const TrustPath *path = chain->path;

	if (path->length < 2 || path->links[1].source != chain->pair->chain ||
	    (path->anchored && path->length == 2))
		return NULL;
	return x509_is_self_issued(trust_path_at(path, 1)) ? NULL : trust_path_at(path, 1);
}

/* A file that a script derived from the pair, such as a combined PEM file or a keystore. */
static void check_copies(const Chain *chain)
{
	const Inventory *inventory = chain->inventory;
	X509 *intermediate = needed_intermediate(chain);

	for (size_t i = 0; intermediate && i < inventory->pair_count; i++) {
		const Pair *copy = &inventory->pairs[i];
		const Pem *pem = &copy->chain->pem;
		bool has_it = pem->damage != DAMAGE_NONE;

		if (!copy->copy || !copy->key || !certificate_equal(copy->leaf, chain->pair->leaf))
			continue;
		for (size_t j = 0; j < pem->certificate_count && !has_it; j++)
			has_it = certificate_is_named(&pem->certificates[j],
			                              X509_get_subject_name(intermediate));
		if (has_it)
			continue;
		AUTO(char) title = x509_title(intermediate);
		finding_set_fix(
			findings_add(chain->findings, CODE_CHAIN_UNTRUSTED, SEVERITY_WARNING,
		                     copy->chain->subject,
		                     "it is a copy of %s without the intermediate %s, so clients that trust "
		                     "only the root refuse it",
		                     chain->pair->chain->file->name, title),
			"Make it again from the whole of %s.", chain->pair->chain->file->name);
	}
}

static void check_chain(Inventory *inventory, const Pair *pair, const TrustedFiles *apart,
                        const SecretRules *rules, Findings *findings)
{
	SCOPED(TrustedFiles) own = {0};

	list_own_authorities(inventory, pair, &own);
	TrustPath path = find_path(inventory, pair, &own, rules);
	const Chain chain = {inventory, pair, &path, rules, findings};
	X509 *top = trust_path_at(&path, path.length - 1);

	/* A replaced CA beside the certificate is a fault, whatever another Secret holds. */
	if (!path.anchored && apart->count && !namesake_of_issuer(&chain, &own, top)) {
		TrustPath wider = find_path(inventory, pair, apart, rules);

		if (wider.anchored || wider.undecided)
			path = wider;
	}
	if (path.next_change)
		findings_recheck_at(findings, path.next_change - CLOCK_SKEW);
	check_dates(&chain);
	check_copies(&chain);
	if (path.flaw)
		check_flaw(&chain);
	else
		check_delegated_usage(&chain);
	if (path.anchored)
		return;
	if (path.undecided)
		findings_add_unchecked(
			findings, pair->chain->subject,
			"its chain is too large, or is signed with an algorithm that is not read");
	else if (!any_damage(&chain) && !x509_is_temporary(pair->leaf->decoded))
		check_trust(&chain, &own, apart);
}

void check_chains(Inventory *inventory, const Inventories *all, const SecretRules *rules, Findings *findings)
{
	SCOPED(TrustedFiles) apart = {0};

	list_authorities_apart(inventory, all, &apart);
	for (size_t i = 0; i < inventory->pair_count; i++)
		if (!inventory->pairs[i].copy)
			check_chain(inventory, &inventory->pairs[i], &apart, rules, findings);
}
