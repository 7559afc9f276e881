/* Files that no program can read. */
#include "../checks.h"

#include "tenantguard/base/text.h"

#define STORE_AGAIN "Store the original file again, with kubectl create secret --from-file."
#define MAX_NAMED_FILES 3

static const struct {
	const char *what;
	const char *fix;
} damages[DAMAGE_COUNT] = {
	[DAMAGE_ENCODED_TWICE] =
		{"base64 was applied twice: the file holds the base64 of PEM text",
                 "Decode it once with base64 -d. A Secret's data takes base64, its stringData plain PEM."},
	[DAMAGE_UTF16] =
		{"it is saved as UTF-16",
                 "Convert it with iconv -f UTF-16 -t ASCII. In PowerShell, write with -Encoding ascii."},
	[DAMAGE_ESCAPED] = {"it has a literal \\n in place of each line break",
                            "Store real line breaks: use a YAML block scalar (|), or kubectl create secret "
                            "--from-file."},
	[DAMAGE_BREAKS_LOST] = {"its line breaks are lost", STORE_AGAIN},
	[DAMAGE_BREAKS_TO_SPACES] =
		{"its line breaks were turned into spaces",
                 "Use a YAML block scalar (|, not >), and quote shell variables. " STORE_AGAIN},
	[DAMAGE_BREAKS_TO_RETURNS] = {"its line breaks are bare carriage returns",
                                      "Convert it with tr '\\r' '\\n'."},
	[DAMAGE_INDENTED] = {"a marker is indented",
                             "Remove the indentation: each marker must start its line."},
	[DAMAGE_MARKER] = {"a BEGIN or END marker is altered, or has other text on its line", STORE_AGAIN},
	[DAMAGE_NO_MARKERS] = {"it is bare base64, without the BEGIN and END markers", STORE_AGAIN},
	[DAMAGE_JOINED] = {"two markers are on one line: files were joined without a line break between them",
                           "Put a line break between the END marker and the next BEGIN marker."},
	[DAMAGE_CUT_SHORT] = {"it is cut short: a block has no END marker", STORE_AGAIN},
	[DAMAGE_START_LOST] = {"it is cut short at the start: a block has no BEGIN marker", STORE_AGAIN},
	[DAMAGE_CORRUPT] = {"a block does not decode: it is cut short inside, or altered", STORE_AGAIN},
	[DAMAGE_EMPTY] = {"it is empty", "Store the PEM file, or find out why its issuer has not."},
	[DAMAGE_PLACEHOLDER] = {"it holds a placeholder, not PEM",
                                "Run the step that substitutes or decrypts it."},
	[DAMAGE_NOT_PEM] = {"it holds no PEM certificate or key", STORE_AGAIN},
	[DAMAGE_REQUEST] =
		{"it holds a certificate signing request (CSR), not what its name says",
                 "Have the request signed, and store the certificate that comes back, with its key."},
	[DAMAGE_PUBLIC_KEY] = {"it holds a bare public key, not what its name says", STORE_AGAIN},
	[DAMAGE_SSH_KEY] = {"it holds a key in OpenSSH's own format",
                            "Convert it with ssh-keygen -p -m PKCS8 -f FILE."},
	[DAMAGE_KEY_FOR_CERTIFICATE] =
		{"it holds a private key and no certificate",
                 "Store the certificate here. If the file was ever published, replace the key."},
	[DAMAGE_CERTIFICATE_FOR_KEY] = {"it holds a certificate and no private key",
                                        "Store the private key here."},
};

/* Many loaders stop at the first certificate, so later damage costs them only the rest of the chain. */
static Severity severity_of(const Material *material, const Profile *profile)
{
	const Pem *pem = &material->pem;
	bool later = pem->damage && pem->certificate_count && pem->damaged_block != BLOCK_KEY;

	return later && !(profile->refuses & REFUSES_DAMAGED_CHAIN && !material->authority) ? SEVERITY_WARNING
	                                                                                    : SEVERITY_ERROR;
}

static bool is_swapped(const Inventory *inventory, const Material *material, Damage own, Damage other)
{
	const Material *partner = material->fault == own ? material_partner(inventory, material) : NULL;

	return partner && partner->fault == other;
}

/* One mistake in making a Secret damages all its files alike. */
static bool shares_cause(const Material *a, const Material *b)
{
	bool wholesale =
		a->fault <= DAMAGE_INDENTED || a->fault == DAMAGE_EMPTY || a->fault == DAMAGE_PLACEHOLDER;

	return wholesale && a->fault == b->fault && same_folder(a->file, b->file);
}

static void report_damage(const Inventory *inventory, const Material *material, const Profile *profile,
                          Findings *findings)
{
	SCOPED(Buffer) text = {0};
	Severity severity = severity_of(material, profile);
	size_t others = 0;

	buffer_add_text(&text, damages[material->fault].what);
	if (material->pem.damage_line)
		buffer_printf(&text, " (line %zu)", material->pem.damage_line);
	ARRAY_EACH (const Material, other, inventory->materials, inventory->count) {
		if (other == material || !shares_cause(material, other))
			continue;
		if (other < material)
			return;
		if (severity_of(other, profile) > severity)
			severity = SEVERITY_ERROR;
		if (others++ < MAX_NAMED_FILES)
			buffer_printf(&text, "%s%s", others == 1 ? "; likewise " : ", ",
			              name_base(other->file->name));
	}
	if (others > MAX_NAMED_FILES)
		buffer_printf(&text, " and %zu more", others - MAX_NAMED_FILES);
	finding_set_fix(
		findings_add(findings, CODE_PEM_MALFORMED, severity, material->subject, "%s", text.data),
		"%s", damages[material->fault].fix);
}

static void check_damage(const Inventory *inventory, const Material *material, const Profile *profile,
                         Findings *findings)
{
	if (is_swapped(inventory, material, DAMAGE_KEY_FOR_CERTIFICATE, DAMAGE_CERTIFICATE_FOR_KEY))
		finding_set_fix(
			findings_add(findings, CODE_PEM_MALFORMED, SEVERITY_ERROR, material->subject,
		                     "key and certificate are swapped: this file holds the key, and %s the "
		                     "certificate",
		                     name_base(material_partner(inventory, material)->file->name)),
			"Exchange the contents of the two files.");
	else if (!is_swapped(inventory, material, DAMAGE_CERTIFICATE_FOR_KEY, DAMAGE_KEY_FOR_CERTIFICATE))
		report_damage(inventory, material, profile, findings);
}

static void check_keystore(const Material *store, Findings *findings)
{
	if (store->wrong_password)
		findings_add(findings, CODE_KEYSTORE_UNREADABLE,
		             store->password_is_guess ? SEVERITY_WARNING : SEVERITY_ERROR, store->subject,
		             "the password in %s does not open it", store->wrong_password);
	else if (store->store == STORE_UNCHECKED)
		findings_add_unchecked(findings, store->subject, "%s", store->store_note);
	else if (store->store == STORE_DAMAGED)
		finding_set_fix(findings_add(findings, CODE_KEYSTORE_UNREADABLE, SEVERITY_ERROR,
		                             store->subject, "%s", store->store_note),
		                STORE_AGAIN);
}

/* Not a fault, since such files have other uses, but nothing in it has passed a check either. */
static bool promises_more(const Inventory *inventory, const Material *material)
{
	const Pem *pem = &material->pem;

	if (material->store || material->file->error)
		return false;
	if (!inventory->secret->origin)
		return !pem->has[BLOCK_CERTIFICATE] && !pem->has[BLOCK_KEY] && !pem->has[BLOCK_CRL];
	return material->role == ROLE_PEM && pem_is_blank(pem);
}

void check_formats(const Inventory *inventory, const SecretRules *rules, Findings *findings)
{
	for (size_t i = 0; i < inventory->count; i++) {
		const Material *material = &inventory->materials[i];

		if (material->never_set)
			continue;
		check_keystore(material, findings);
		if (material->fault)
			check_damage(inventory, material, rules->profile, findings);
		else if (promises_more(inventory, material))
			findings_add_unchecked(findings, material->subject, "it holds no certificate or key");
	}
}
