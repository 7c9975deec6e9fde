# Makes a lab's keys in the current folder: one to log in with, and one that signs its repositories.
ssh-keygen -q -N '' -t ed25519 -f id
mkdir -m 700 gpg
export GNUPGHOME="$PWD/gpg"

# Upstream's key expires and is then extended, so hosts that were set up long ago hold an expired copy of it.
gpg --batch --faked-system-time 20200101T000000 --passphrase '' --quick-generate-key lab ed25519 sign 1y
gpg --export >expired.gpg
gpg --batch --quick-set-expire "$(gpg --with-colons --list-keys | grep -m 1 ^fpr | cut -d : -f 10)" never
gpg --export >current.gpg
gpg --export --armor >Release.key
