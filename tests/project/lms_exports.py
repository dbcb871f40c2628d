"""Made-up downloads and gradebook exports, in the format of each LMS."""

import io
import os
import zipfile

CANVAS = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (4101),Current Score\n"
    ",,,,,Manual Posting,\n"
    "    Points Possible,,,,,2.00,(read only)\n"
    '"One, Student",11,S001,s1,Sec A,,\n'
    '"Twö, Student",12,S002,s2,Sec A,EX,\n'
    '"Three, Student",13,S003,s3,"Sec A",,\n'
)
MOODLE = (
    '\ufeffIdentifier,"Full name",Status,Grade,"Maximum grade","Grade can be changed",'
    '"Last modified (submission)","Last modified (grade)","Feedback comments"\r\n'
    '"Participant 11","Student One","Submitted for grading - 2 hours late",,2.00,Yes,'
    '"Tuesday, 5 January 2027, 2:22 PM",-,"Said \\"so\\", twice"\r\n'
    '"Participant 12","Student Twö","Submitted for grading",,2.00,Yes,-,-,"two\r\nlines"\r\n'
    '"Participant 13","Student Three","No submission",,2.00,Yes,-,-,\r\n'
)
BLACKBOARD = (
    '"Last Name"\t"First Name"\t"Username"\t"Student ID"\t"Lab 1 [Total Pts: 2 Score] |409586"\n'
    '"One"\t"Student"\t"11"\t"S001"\t"Needs Grading"\n'
    '"Twö"\t"Student"\t"12"\t"S002"\t""\n'
    '"Three"\t"Student"\t"13"\t"S003"\t""\n'
)
PLAIN = "name;id\nStudent One;11\nStudent Twö;12\nStudent Three;13\n"


def build_zip(contents, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def write_download(directory, contents, as_zip=False):
    if as_zip:
        (directory / "class.zip").write_bytes(build_zip(contents))
        return directory / "class.zip"
    for name, content in contents.items():
        path = directory / "class" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (1e9, 1e9))
    return directory / "class"
