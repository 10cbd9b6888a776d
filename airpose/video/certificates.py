"""A camera's self-signed certificate. It mostly names the camera's model or serial number, and not its address."""

import re
from pathlib import Path

from cryptography import x509

from airpose.errors import InvalidVideoError


def name_in(path: Path) -> str:
    """A name that this certificate is valid for. Nothing else is trusted, so the address adds no safety."""
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InvalidVideoError(f"{path} is not a certificate in PEM form: {error}") from error
    for names in (extension.value for extension in certificate.extensions):
        if isinstance(names, x509.SubjectAlternativeName):
            for name in (*names.get_values_for_type(x509.DNSName), *names.get_values_for_type(x509.IPAddress)):
                return str(name)
    for attribute in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME):
        if not re.fullmatch(r"[\d.]+", str(attribute.value)):  # GnuTLS takes no address from the common name
            return str(attribute.value)
    raise InvalidVideoError(f"{path} has no name that TLS can check; have the camera make one for a host name")
