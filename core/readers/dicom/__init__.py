"""DICOM files: headers, their grouping into stacks, pixels and PET scaling."""
