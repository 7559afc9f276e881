/* Opens each keystore with a password from the pod's Secrets, and says why where none does. */
#include "steps.h"

#include "../formats/jks.h"
#include "../formats/pkcs12.h"
#include "passwords.h"
#include "tenantguard/base/text.h"

#include <string.h>

/* For each Secret. Matching them with passwords takes time in proportion to both counts. */
#define MAX_KEYSTORES 100

typedef struct {
	Inventory *inventory;
	Material *store;
	PKCS12 *pkcs12; /* NULL for JKS and JCEKS, which have a seal */
	JksSeal seal;
	KeystoreResult result;
	size_t tries;
} Lock;

static void try_value(Lock *lock, Span value)
{
	long *rounds_left = &lock->inventory->rounds_left;

	if (lock->result != KEYSTORE_WRONG_PASSWORD)
		return;
	if (!lock->pkcs12) {
		lock->result =
			jks_password_fits(&lock->seal, value) ? KEYSTORE_OPENED : KEYSTORE_WRONG_PASSWORD;
		return;
	}
	lock->result = pkcs12_open(lock->pkcs12, value, rounds_left, &lock->store->pem);
	/* PKCS#12 tells an empty password from none, and tools differ in which they write. */
	if (lock->result == KEYSTORE_WRONG_PASSWORD && !value.size)
		lock->result = pkcs12_open(lock->pkcs12, (Span){0}, rounds_left, &lock->store->pem);
}

static void try_file(Lock *lock, const SecretFile *file)
{
	Span readings[MAX_READINGS];

	if (lock->result != KEYSTORE_WRONG_PASSWORD || lock->tries == MAX_TRIES)
		return;
	lock->tries++;
	for (size_t i = 0, count = password_readings(file, readings); i < count; i++)
		try_value(lock, readings[i]);
	if (lock->result == KEYSTORE_OPENED)
		lock->store->password = file;
}

static void try_claiming(Lock *lock, const Passwords *passwords, const Claim *claims, Claim claim,
                         bool beside)
{
	for (size_t i = 0; i < passwords->count; i++)
		if (claims[i] == claim &&
		    password_is_beside(&passwords->items[i], lock->inventory, lock->store) == beside)
			try_file(lock, passwords->items[i].file);
}

static void unlock(Lock *lock, const Passwords *passwords)
{
	AUTO(void) storage = xcalloc(passwords->count + 1, sizeof(Claim));
	Claim *claims = storage;
	Claim best_beside = CLAIM_NONE;

	for (size_t i = 0; i < passwords->count; i++) {
		claims[i] = password_claim(&passwords->items[i], lock->inventory, lock->store);
		if (claims[i] > best_beside &&
		    password_is_beside(&passwords->items[i], lock->inventory, lock->store))
			best_beside = claims[i];
	}
	/* The application takes the file that is named for the keystore, whatever else would open it. */
	if (best_beside >= CLAIM_KIND) {
		try_claiming(lock, passwords, claims, best_beside, true);
		return;
	}
	for (Claim claim = CLAIM_NAME; claim > CLAIM_NONE; claim--) {
		try_claiming(lock, passwords, claims, claim, true);
		try_claiming(lock, passwords, claims, claim, false);
	}
	try_claiming(lock, passwords, claims, CLAIM_NONE, true);
	if (best_beside != CLAIM_PLAIN) {
		try_value(lock, (Span){"", 0});
		try_value(lock, (Span){"changeit", strlen("changeit")});
	}
	try_claiming(lock, passwords, claims, CLAIM_NONE, false);
}

static void settle(Material *store, StoreState state, const char *note)
{
	store->store = state;
	store->store_note = note;
}

/* The first bytes of each format, read as Latin-1 or as damaged UTF-8 and saved as UTF-8. */
static bool went_through_text(Span content)
{
	return span_starts(content, "\x30\xef\xbf\xbd") || span_starts(content, "\x30\xc2\x82") ||
	       span_starts(content, "\xef\xbf\xbd\xef\xbf\xbd") || span_starts(content, "\xc3\xbe\xc3\xad") ||
	       span_starts(content, "\xc3\x8e\xc3\x8e");
}

static void settle_unknown_format(Material *store)
{
	Span content = span_of(&store->file->content);
	SCOPED(Buffer) decoded = {0};
	Error ignored;

	base64_decode(content.at, content.size, &decoded, &ignored);
	if (!content.size)
		settle(store, STORE_DAMAGED, "it is empty");
	else if (is_pkcs12(span_of(&decoded)) || is_jks(span_of(&decoded)))
		settle(store, STORE_DAMAGED,
		       "base64 was applied twice: the file holds the keystore's base64 text");
	else if (went_through_text(content))
		settle(store, STORE_DAMAGED, "its bytes were converted as if they were text");
	else if (name_has_word(store->file->name, "p12 pfx pkcs12"))
		settle(store, STORE_DAMAGED, "it is not a PKCS#12 file");
	else
		settle(store, STORE_UNCHECKED, "it is not in the PKCS#12, JKS or JCEKS format");
}

static void open_jks(Lock *lock, const Passwords *passwords)
{
	Material *store = lock->store;
	JksResult result = jks_read(span_of(&store->file->content), &store->pem, &lock->seal);

	if (result == JKS_DAMAGED) {
		settle(store, STORE_DAMAGED, "it is cut short or corrupt");
	} else if (result == JKS_UNSUPPORTED) {
		settle(store, STORE_UNCHECKED, "it holds a secret key in a form that is not read");
	} else {
		settle(store, STORE_OPEN, NULL);
		unlock(lock, passwords);
		store->lacks_password = lock->result != KEYSTORE_OPENED;
	}
}

static void open_pkcs12(Lock *lock, const Passwords *passwords)
{
	Material *store = lock->store;
	AUTO(PKCS12) pkcs12 = pkcs12_decode(span_of(&store->file->content));

	if (!pkcs12) {
		settle(store, STORE_DAMAGED, "it is cut short or corrupt");
		return;
	}
	lock->pkcs12 = pkcs12;
	unlock(lock, passwords);
	store->lacks_password = lock->result == KEYSTORE_WRONG_PASSWORD;
	if (lock->result == KEYSTORE_OPENED)
		settle(store, STORE_OPEN, NULL);
	else if (lock->result == KEYSTORE_UNSUPPORTED)
		settle(store, STORE_UNCHECKED, "it uses an algorithm that is not read");
	else if (lock->result == KEYSTORE_TOO_COSTLY)
		settle(store, STORE_UNCHECKED, "opening it takes too many rounds of key derivation");
	else
		settle(store, STORE_UNCHECKED,
		       "its password is not in a file beside it, nor in another Secret that was checked with "
		       "it");
}

static void open_keystore(Inventory *inventory, Material *store, const Passwords *passwords)
{
	Span content = span_of(&store->file->content);
	Lock lock = {inventory, store, .result = KEYSTORE_WRONG_PASSWORD};

	if (is_jks(content))
		open_jks(&lock, passwords);
	else if (is_pkcs12(content))
		open_pkcs12(&lock, passwords);
	else
		settle_unknown_format(store);
}

static bool is_other_of_kind(const Material *other, const Material *store)
{
	return other != store && other->store && other->authority == store->authority;
}

/* Whether the password opens another keystore of this kind, or lies beside one. */
static bool belongs_to_another(const Inventories *all, const Password *password, const Inventory *own,
                               const Material *store)
{
	bool beside = password_is_beside(password, own, store);

	if (beside && password_claim(password, own, store) != CLAIM_QUALIFIED)
		return false;
	ARRAY_EACH (const Inventory, inventory, all->items, all->count) {
		for (size_t i = 0; i < inventory->count; i++) {
			const Material *other = &inventory->materials[i];

			if (is_other_of_kind(other, store) &&
			    (other->password == password->file ||
			     (!beside && password_is_beside(password, inventory, other))))
				return true;
		}
	}
	return false;
}

static void blame(const Inventories *all, const Inventory *inventory, Material *store,
                  const Passwords *passwords)
{
	static const Matching matching = {password_claim, belongs_to_another};
	Claim best;
	const Password *blamed = passwords_blame(passwords, &matching, all, inventory, store, &best);

	if (!blamed)
		return;
	store->password = blamed->file;
	store->wrong_password = password_label(blamed, inventory, store);
	if (!store->wrong_password && store->store == STORE_UNCHECKED)
		store->store_note = "its password is empty or a placeholder";
	store->password_is_guess = best == CLAIM_QUALIFIED;
}

static void open_keystores(Inventory *inventory, const Inventories *all, Passwords *passwords)
{
	size_t seen = 0;

	for (size_t i = 0; i < inventory->count; i++) {
		Material *store = &inventory->materials[i];

		if (store->role != ROLE_KEYSTORE || store->file->error)
			continue;
		if (!seen && !passwords->count)
			passwords_list(all, passwords);
		pem_clear(&store->pem);
		if (seen++ < MAX_KEYSTORES)
			open_keystore(inventory, store, passwords);
		else
			settle(store, STORE_UNCHECKED, "the Secret holds more keystores than are checked");
	}
}

void inventories_open_keystores(Inventories *all)
{
	SCOPED(Passwords) passwords = {0};

	for (size_t i = 0; i < all->count; i++)
		open_keystores(&all->items[i], all, &passwords);
	ARRAY_EACH (Inventory, inventory, all->items, all->count) {
		for (size_t i = 0; i < inventory->count; i++) {
			Material *store = &inventory->materials[i];

			if (store->lacks_password)
				blame(all, inventory, store, &passwords);
			store->authority |= store->store == STORE_OPEN && !store->pem.has[BLOCK_KEY];
		}
	}
}
